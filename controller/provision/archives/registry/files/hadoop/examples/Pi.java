package provision.examples;

import java.io.IOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Counts the points of a Halton sequence that fall inside the unit square's circle. */
public final class Pi extends Example {
  enum Points { INSIDE }

  private long points;
  private long startMillis;

  Pi() {
    super("QuasiMonteCarlo", "pi <nMaps> <nSamples>");
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Pi(), args));
  }

  @Override
  boolean accepts(String[] args) {
    return args.length == 2 && Arrays.stream(args).allMatch(arg -> arg.matches("[1-9]\\d*"));
  }

  @Override
  void configure(Job job, String[] args) {
    int maps = Integer.parseInt(args[0]);
    points = Math.multiplyExact(Long.parseLong(args[1]), (long) maps);
    job.getConfiguration().setInt(MRJobConfig.NUM_MAPS, maps);
    RangeInputFormat.use(job, points);
    job.setMapperClass(Sampler.class);
    job.setReducerClass(Tally.class);
    job.setNumReduceTasks(1);
    job.setOutputKeyClass(NullWritable.class);
    job.setOutputValueClass(LongWritable.class);
    job.setOutputFormatClass(NullOutputFormat.class);
    startMillis = System.currentTimeMillis();
  }

  @Override
  void report(Job job) throws IOException {
    double seconds = (System.currentTimeMillis() - startMillis) / 1000.0;
    long inside = job.getCounters().findCounter(Points.INSIDE).getValue();
    BigDecimal estimate =
        BigDecimal.valueOf(4 * inside).divide(BigDecimal.valueOf(points), 20, RoundingMode.HALF_UP);
    System.out.println("Job Finished in " + seconds + " seconds");
    System.out.println("Estimated value of Pi is " + estimate);
  }

  static final class Sampler
      extends Mapper<LongWritable, NullWritable, NullWritable, LongWritable> {
    private long inside;

    @Override
    protected void map(LongWritable index, NullWritable nothing, Context task) {
      double x = halton(index.get() + 1, 2) - 0.5;
      double y = halton(index.get() + 1, 3) - 0.5;
      if (x * x + y * y <= 0.25) {
        inside++;
      }
    }

    @Override
    protected void cleanup(Context task) throws IOException, InterruptedException {
      task.write(NullWritable.get(), new LongWritable(inside));
    }

    private static double halton(long index, int base) {
      double point = 0;
      for (double weight = 1.0 / base; index > 0; index /= base, weight /= base) {
        point += weight * (index % base);
      }
      return point;
    }
  }

  static final class Tally extends Reducer<NullWritable, LongWritable, NullWritable, LongWritable> {
    @Override
    protected void reduce(NullWritable nothing, Iterable<LongWritable> counts, Context task) {
      for (LongWritable count : counts) {
        task.getCounter(Points.INSIDE).increment(count.get());
      }
    }
  }
}

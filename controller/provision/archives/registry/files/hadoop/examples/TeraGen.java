package provision.examples;

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.util.ToolRunner;

/** Writes records with evenly spread keys. A row's record depends only on its number. */
public final class TeraGen extends Example {
  enum Counters { CHECKSUM }

  TeraGen() {
    super("TeraGen", "teragen <num rows> <output dir>");
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new TeraGen(), args));
  }

  @Override
  boolean accepts(String[] args) {
    return args.length == 2 && args[0].matches("\\d+[kmbt]?");
  }

  @Override
  void configure(Job job, String[] args) {
    RangeInputFormat.use(job, parseRows(args[0]));
    job.setMapperClass(Generator.class);
    job.setNumReduceTasks(0);
    TeraRecords.write(job, args[1]);
  }

  /** A suffix means thousand, million, billion or trillion. */
  private static long parseRows(String rows) {
    int thousands = "kmbt".indexOf(rows.charAt(rows.length() - 1)) + 1;
    return new BigDecimal(rows.replaceAll("\\D", "")).movePointRight(3 * thousands).longValueExact();
  }

  static final class Generator extends Mapper<LongWritable, NullWritable, Text, Text> {
    private final ByteBuffer record = ByteBuffer.allocate(TeraRecords.LENGTH);
    private final Text key = new Text();
    private final Text value = new Text();
    private long checksum;

    @Override
    protected void map(LongWritable row, NullWritable nothing, Context task)
        throws IOException, InterruptedException {
      SplittableRandom random = new SplittableRandom(row.get());
      byte filler = (byte) ('A' + row.get() % 26);
      Arrays.fill(record.array(), filler);
      record.putLong(0, random.nextLong()).putShort(8, (short) random.nextInt());
      record.putLong(TeraRecords.KEY_LENGTH, row.get());
      checksum += TeraRecords.checksum(record.array());
      TeraRecords.split(record.array(), key, value);
      task.write(key, value);
    }

    @Override
    protected void cleanup(Context task) {
      task.getCounter(Counters.CHECKSUM).increment(checksum);
    }
  }
}

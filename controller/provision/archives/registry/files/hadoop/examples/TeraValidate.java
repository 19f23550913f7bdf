package provision.examples;

import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/**
 * Checks the order of keys within and between files. As with Hadoop's own, the report holds a
 * "checksum" line and an "error" line for each fault, and faults do not fail the job.
 */
public final class TeraValidate extends Example {
  private static final Text CHECKSUM = new Text("checksum");
  private static final Text ERROR = new Text("error");

  TeraValidate() {
    super("TeraValidate", "teravalidate <out-dir> <report-dir>");
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new TeraValidate(), args));
  }

  @Override
  void configure(Job job, String[] args) throws IOException {
    TeraRecords.read(job, args[0]);
    FileInputFormat.setMinInputSplitSize(job, Long.MAX_VALUE);
    job.setMapperClass(WithinFile.class);
    job.setReducerClass(BetweenFiles.class);
    job.setNumReduceTasks(1);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
  }

  /** Passes on a file's first and last keys, under names that sort in the files' order. */
  static final class WithinFile extends Mapper<LongWritable, BytesWritable, Text, Text> {
    private final Text key = new Text();
    private final Text previous = new Text();
    private String file;
    private long records;
    private long checksum;

    @Override
    protected void setup(Context task) {
      file = ((FileSplit) task.getInputSplit()).getPath().getName();
    }

    @Override
    protected void map(LongWritable offset, BytesWritable record, Context task)
        throws IOException, InterruptedException {
      key.set(record.getBytes(), 0, TeraRecords.KEY_LENGTH);
      if (records == 0) {
        task.write(new Text(file + ":begin"), key);
      } else if (key.compareTo(previous) < 0) {
        task.write(ERROR, new Text("misorder in " + file + " at record " + records));
      }
      previous.set(key);
      records++;
      checksum += TeraRecords.checksum(record.getBytes());
    }

    @Override
    protected void cleanup(Context task) throws IOException, InterruptedException {
      if (records > 0) {
        task.write(new Text(file + ":end"), previous);
      }
      task.write(CHECKSUM, new Text(Long.toString(checksum)));
    }
  }

  static final class BetweenFiles extends Reducer<Text, Text, Text, Text> {
    private final Text previous = new Text();

    @Override
    protected void reduce(Text name, Iterable<Text> values, Context task)
        throws IOException, InterruptedException {
      if (name.equals(CHECKSUM)) {
        long total = 0;
        for (Text value : values) {
          total += Long.parseLong(value.toString());
        }
        task.write(CHECKSUM, new Text(Long.toHexString(total)));
      } else if (name.equals(ERROR)) {
        for (Text fault : values) {
          task.write(ERROR, fault);
        }
      } else {
        Text key = values.iterator().next();
        if (key.compareTo(previous) < 0) {
          task.write(ERROR, new Text("bad key partitioning at " + name));
        }
        previous.set(key);
      }
    }
  }
}

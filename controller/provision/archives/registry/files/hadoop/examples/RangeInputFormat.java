package provision.examples;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

/** The numbers from zero up to a count, shared evenly among mapreduce.job.maps tasks. */
public final class RangeInputFormat extends InputFormat<LongWritable, NullWritable> {
  private static final String COUNT = "provision.examples.range.count";

  static void use(Job job, long count) {
    job.setInputFormatClass(RangeInputFormat.class);
    job.getConfiguration().setLong(COUNT, count);
  }

  @Override
  public List<InputSplit> getSplits(JobContext job) {
    long count = job.getConfiguration().getLong(COUNT, 0);
    int maps = job.getConfiguration().getInt(MRJobConfig.NUM_MAPS, 1);
    List<InputSplit> ranges = new ArrayList<>();
    long start = 0;
    for (int map = 0; map < maps; map++) {
      Range range = new Range();
      range.start = start;
      range.length = count / maps + (map < count % maps ? 1 : 0);
      ranges.add(range);
      start += range.length;
    }
    return ranges;
  }

  @Override
  public RecordReader<LongWritable, NullWritable> createRecordReader(
      InputSplit split, TaskAttemptContext task) {
    return new Counter();
  }

  public static final class Range extends InputSplit implements Writable {
    private long start;
    private long length;

    @Override
    public long getLength() {
      return length;
    }

    @Override
    public String[] getLocations() {
      return new String[0];
    }

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeLong(start);
      out.writeLong(length);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      start = in.readLong();
      length = in.readLong();
    }
  }

  private static final class Counter extends RecordReader<LongWritable, NullWritable> {
    private final LongWritable current = new LongWritable();
    private Range range;
    private long done;

    @Override
    public void initialize(InputSplit split, TaskAttemptContext task) {
      range = (Range) split;
    }

    @Override
    public boolean nextKeyValue() {
      if (done == range.length) {
        return false;
      }
      current.set(range.start + done++);
      return true;
    }

    @Override
    public LongWritable getCurrentKey() {
      return current;
    }

    @Override
    public NullWritable getCurrentValue() {
      return NullWritable.get();
    }

    @Override
    public float getProgress() {
      return range.length == 0 ? 1 : (float) done / range.length;
    }

    @Override
    public void close() {}
  }
}

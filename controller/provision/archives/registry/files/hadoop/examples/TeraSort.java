package provision.examples;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configurable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.FixedLengthInputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Sorts records so that the output files, taken in order, are one sorted sequence. */
public final class TeraSort extends Example {
  private static final String BOUNDARIES = "provision.examples.terasort.boundaries";
  private static final int SAMPLED_SPLITS = 10;
  private static final int SAMPLED_RECORDS = 100_000;

  TeraSort() {
    super("TeraSort", "terasort <in> <out>");
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new TeraSort(), args));
  }

  @Override
  void configure(Job job, String[] args) throws IOException {
    TeraRecords.read(job, args[0]);
    job.setMapperClass(Splitter.class);
    job.setPartitionerClass(ByRange.class);
    TeraRecords.write(job, args[1]);

    Configuration conf = job.getConfiguration();
    int replication = conf.getInt("mapreduce.terasort.output.replication", -1);
    if (replication > 0) {
      conf.setInt("dfs.replication", replication);
    }
    conf.setStrings(BOUNDARIES, boundaries(job).toArray(new String[0]));
  }

  /** The keys at which each reducer but the first starts, in Base64. */
  private static List<String> boundaries(Job job) throws IOException {
    List<Text> sample = sampleKeys(job);
    Collections.sort(sample);
    List<String> boundaries = new ArrayList<>();
    int reducers = job.getNumReduceTasks();
    for (long reducer = 1; reducer < reducers && !sample.isEmpty(); reducer++) {
      Text key = sample.get((int) (reducer * sample.size() / reducers));
      boundaries.add(Base64.getEncoder().encodeToString(key.copyBytes()));
    }
    return boundaries;
  }

  private static List<Text> sampleKeys(Job job) throws IOException {
    List<InputSplit> splits = new FixedLengthInputFormat().getSplits(job);
    int sampled = Math.min(SAMPLED_SPLITS, splits.size());
    List<Text> keys = new ArrayList<>();
    byte[] record = new byte[TeraRecords.LENGTH];
    for (int i = 0; i < sampled; i++) {
      FileSplit split = (FileSplit) splits.get(i * splits.size() / sampled);
      long first = split.getStart() / record.length;
      long count = Math.min(SAMPLED_RECORDS / sampled, split.getLength() / record.length);
      Path file = split.getPath();
      try (FSDataInputStream in = file.getFileSystem(job.getConfiguration()).open(file)) {
        in.seek(first * record.length);
        for (long read = 0; read < count; read++) {
          in.readFully(record);
          keys.add(new Text(Arrays.copyOf(record, TeraRecords.KEY_LENGTH)));
        }
      }
    }
    return keys;
  }

  static final class Splitter extends Mapper<LongWritable, BytesWritable, Text, Text> {
    private final Text key = new Text();
    private final Text value = new Text();

    @Override
    protected void map(LongWritable offset, BytesWritable record, Context task)
        throws IOException, InterruptedException {
      TeraRecords.split(record.getBytes(), key, value);
      task.write(key, value);
    }
  }

  static final class ByRange extends Partitioner<Text, Text> implements Configurable {
    private Configuration conf;
    private Text[] boundaries;

    @Override
    public void setConf(Configuration conf) {
      this.conf = conf;
      boundaries =
          conf.getStringCollection(BOUNDARIES).stream()
              .map(key -> new Text(Base64.getDecoder().decode(key)))
              .toArray(Text[]::new);
    }

    @Override
    public Configuration getConf() {
      return conf;
    }

    @Override
    public int getPartition(Text key, Text value, int reducers) {
      int found = Arrays.binarySearch(boundaries, key);
      return found >= 0 ? found + 1 : -found - 1;
    }
  }
}

package provision.examples;

import java.io.IOException;
import java.util.zip.CRC32;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FixedLengthInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Files of 100-byte records, each a 10-byte key and then a value. */
final class TeraRecords {
  static final int LENGTH = 100;
  static final int KEY_LENGTH = 10;

  static void read(Job job, String folder) throws IOException {
    job.setInputFormatClass(FixedLengthInputFormat.class);
    FixedLengthInputFormat.setRecordLength(job.getConfiguration(), LENGTH);
    FileInputFormat.addInputPath(job, new Path(folder));
  }

  static void write(Job job, String folder) {
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    job.setOutputFormatClass(Output.class);
    FileOutputFormat.setOutputPath(job, new Path(folder));
  }

  /** Text serves as a byte string: it compares as unsigned bytes, and checks no encoding. */
  static void split(byte[] record, Text key, Text value) {
    key.set(record, 0, KEY_LENGTH);
    value.set(record, KEY_LENGTH, LENGTH - KEY_LENGTH);
  }

  /** Summed over records, this is the same in any order. */
  static long checksum(byte[] record) {
    CRC32 crc = new CRC32();
    crc.update(record, 0, LENGTH);
    return crc.getValue();
  }

  static final class Output extends FileOutputFormat<Text, Text> {
    @Override
    public RecordWriter<Text, Text> getRecordWriter(TaskAttemptContext task) throws IOException {
      Path file = getDefaultWorkFile(task, "");
      FSDataOutputStream out = file.getFileSystem(task.getConfiguration()).create(file);
      return new RecordWriter<Text, Text>() {
        @Override
        public void write(Text key, Text value) throws IOException {
          out.write(key.getBytes(), 0, key.getLength());
          out.write(value.getBytes(), 0, value.getLength());
        }

        @Override
        public void close(TaskAttemptContext finished) throws IOException {
          out.close();
        }
      };
    }
  }
}

package provision.examples;

import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** A program that runs one job, and takes Hadoop's generic options. */
abstract class Example extends Configured implements Tool {
  private final String name;
  private final String usage;

  Example(String name, String usage) {
    this.name = name;
    this.usage = usage;
  }

  abstract void configure(Job job, String[] args) throws Exception;

  boolean accepts(String[] args) {
    return args.length == 2;
  }

  void report(Job finished) throws Exception {}

  @Override
  public int run(String[] args) throws Exception {
    if (!accepts(args)) {
      System.err.println("Usage: " + usage);
      ToolRunner.printGenericCommandUsage(System.err);
      return 2;
    }
    Job job = Job.getInstance(getConf(), name);
    job.setJarByClass(getClass());
    configure(job, args);
    if (!job.waitForCompletion(true)) {
      return 1;
    }
    report(job);
    return 0;
  }
}

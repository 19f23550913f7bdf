package provision.examples;

import org.apache.hadoop.util.ProgramDriver;

/** Stands in for Hadoop's examples jar, with the same command lines. */
public final class Examples {
  public static void main(String[] args) throws Throwable {
    ProgramDriver driver = new ProgramDriver();
    driver.addClass("wordcount", WordCount.class, "Counts the words in the input files.");
    driver.addClass("pi", Pi.class, "Estimates Pi by a quasi-Monte Carlo method.");
    driver.addClass("teragen", TeraGen.class, "Generates data for terasort.");
    driver.addClass("terasort", TeraSort.class, "Sorts the data of teragen.");
    driver.addClass("teravalidate", TeraValidate.class, "Checks the results of terasort.");
    System.exit(driver.run(args));
  }
}

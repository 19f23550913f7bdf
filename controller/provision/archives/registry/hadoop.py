"""Hadoop from its unshaded Maven artifacts."""

import time
import zipfile
from pathlib import Path

from provision.archives.registry import shipped, tools
from provision.archives.registry.maven import Artifact, Maven, MissingArtifactError
from provision.progress import Progress

_GROUP = "org.apache.hadoop"
_MODULES = (
    "hadoop-common",
    "hadoop-hdfs",
    "hadoop-hdfs-client",
    "hadoop-yarn-client",
    "hadoop-yarn-server-resourcemanager",
    "hadoop-yarn-server-nodemanager",
    "hadoop-yarn-server-web-proxy",
    "hadoop-yarn-server-timelineservice",
    "hadoop-mapreduce-client-core",
    "hadoop-mapreduce-client-common",
    "hadoop-mapreduce-client-app",
    "hadoop-mapreduce-client-shuffle",
    "hadoop-mapreduce-client-jobclient",
    "hadoop-mapreduce-client-hs",
)
_COMPONENTS = ("common", "hdfs", "yarn", "mapreduce")
_EXAMPLES_MANIFEST = "Manifest-Version: 1.0\nMain-Class: provision.examples.Examples\n"


def assemble(version: str, bench: Path, progress: Progress) -> Path:
    home = bench / f"hadoop-{version}"
    share = home / "share/hadoop"
    # Every classpath has this folder, so one copy of each library serves all components.
    libraries = share / "common/lib"
    shipped.lay_out("hadoop/home", home)

    maven = Maven(bench / "project", progress)
    modules = [Artifact(_GROUP, name, version) for name in _MODULES]
    hdfs_tests = Artifact(_GROUP, "hadoop-hdfs", version, classifier="tests")
    maven.copy_with_dependencies([*modules, hdfs_tests], libraries)
    _extract_web_apps(libraries / f"hadoop-hdfs-{version}-tests.jar", share / "hdfs")
    _keep_one_logger(libraries)
    for component in _COMPONENTS:
        (share / component / "lib").mkdir(parents=True, exist_ok=True)
        for jar in list(libraries.glob(f"hadoop-{component}-*.jar")):
            jar.rename(share / component / jar.name)

    examples = Artifact(_GROUP, "hadoop-mapreduce-examples", version)
    try:
        maven.copy(examples, share / "mapreduce")
    except MissingArtifactError:
        progress.warn(
            f"the Maven repository has no {examples.name} {version}, so the examples jar holds "
            "provision's own wordcount, pi, teragen, terasort and teravalidate"
        )
        _compile_examples(maven.jdk, share, bench / "classes")
        _write_jar(bench / "classes", share / f"mapreduce/{examples.name}-{version}.jar")
    return home


def _extract_web_apps(tests_jar: Path, folder: Path) -> None:
    """Only the tests jar has the web apps of HDFS. Its test settings must not come along."""
    with zipfile.ZipFile(tests_jar) as jar:
        jar.extractall(folder, [name for name in jar.namelist() if name.startswith("webapps/")])
    tests_jar.unlink()


def _keep_one_logger(libraries: Path) -> None:
    """Hadoop 3.3 pulls in Log4j beside reload4j, which replaces it."""
    if any(libraries.glob("slf4j-reload4j-*.jar")):
        for jar in (*libraries.glob("slf4j-log4j12-*.jar"), *libraries.glob("log4j-1.*.jar")):
            jar.unlink()


def _compile_examples(jdk: Path, share: Path, classes: Path) -> None:
    # Java 8 is the oldest that Hadoop 3 runs on.
    options = ("--release", "8", "-proc:none", "-classpath", "common/*:common/lib/*:mapreduce/*")
    tools.run(
        [jdk / "bin/javac", *options, "-d", classes, *shipped.files("hadoop/examples")],
        purpose="compile the MapReduce examples",
        folder=share,
    )


def _write_jar(classes: Path, target: Path) -> None:
    date = time.gmtime(shipped.TIMESTAMP)[:6]
    with zipfile.ZipFile(target, "w") as jar:
        jar.writestr(zipfile.ZipInfo("META-INF/MANIFEST.MF", date), _EXAMPLES_MANIFEST)
        for file in sorted(classes.rglob("*.class")):
            jar.writestr(zipfile.ZipInfo(str(file.relative_to(classes)), date), file.read_bytes())

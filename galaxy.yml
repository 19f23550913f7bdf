---
namespace: provision
name: cluster
version: 0.1.0
readme: README.md
authors:
  - The provision maintainers
description: Roles that install and run Java, Hadoop, Spark, Cassandra, Open MPI and HTCondor, with or without root
license:
  - Apache-2.0
  - GPL-3.0-or-later
tags:
  - cassandra
  - database
  - hadoop
  - spark
build_ignore:
  - .*
  - CONTRIBUTING.md
  - Makefile
  - benchmarks
  - controller
  - dist
  - examples
  - molecule
  - pyproject.toml
  - schemas
  - tests

"""Workflows: a graph of tasks, merged into jobs that HTCondor's DAGMan runs."""

from provision.experiments.workflows.workflow import Workflow

__all__ = ["Workflow"]

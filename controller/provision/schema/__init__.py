"""How YAML files become models: values as typed, every problem at once, each with its line."""

from provision.schema.model import Context, Model, context_of, load, suggest, unknown

__all__ = ["Context", "Model", "context_of", "load", "suggest", "unknown"]

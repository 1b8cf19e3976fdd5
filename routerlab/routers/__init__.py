"""From a text to estimates to a model: one router a module, one policy for all."""

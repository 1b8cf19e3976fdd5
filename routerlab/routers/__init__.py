"""From a text to a model. Each router has a module, and `contract` says what one must provide."""

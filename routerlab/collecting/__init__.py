"""Making an experiment: calling the models within a cap, and scoring their replies."""

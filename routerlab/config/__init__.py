"""routerlab.yaml and the saved router: the only bridge from the notebook to the endpoint."""

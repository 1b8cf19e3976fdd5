"""One module for each format of log. `contract.py` says what each must do."""

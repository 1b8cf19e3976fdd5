"""The rows of results, one for each input and model, and the steps from them to a grid.

Loading, collecting and repricing share these steps. None of them knows where the rows came from.
"""

"""How a model reads new rows.

In training, a column's cells together decide what it holds. Here the model has decided already,
so a cell's value follows from the cell, the model and the file's separator. The other rows can get
a table refused, or settle a cell that would be refused alone, but they never change a value.
"""

"""What mirlab adds to IPython: rich display, cell magics and exercise checks."""

"""The compiled inner loops. Importing any module here imports numba."""

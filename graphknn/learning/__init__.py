"""What is fitted on masked vertices: the blend, intervals, the choice of K and the learned metric."""

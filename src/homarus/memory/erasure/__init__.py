"""The parts of `forget`: what there is, what is meant, its traces, and the erasing."""

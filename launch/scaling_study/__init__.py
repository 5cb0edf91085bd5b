"""The parts of launch/scaling."""

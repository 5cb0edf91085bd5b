# The libraries behind the volume formats.

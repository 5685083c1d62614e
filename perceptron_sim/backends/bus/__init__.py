"""The companion files of ``export --bus``, generated from the register definitions."""

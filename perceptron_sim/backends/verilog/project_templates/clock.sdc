# The clock of @NAME@ at @CLOCK_MHZ@ MHz, written by perceptron-sim.
# It applies if the module is the top level. Otherwise, constrain the clock that drives it.
create_clock -name @CLOCK_PORT@ -period @PERIOD_NS@ [get_ports {@CLOCK_PORT@}]

import gc

from perceptron_sim.support.llvm_jit import JitFunction

SOURCE = "define i32 @low(i64 %x) {\n%y = trunc i64 %x to i32\nret i32 %y\n}"


def test_function_in_a_reference_cycle_is_freed_without_a_crash():
    for _ in range(20):
        function = JitFunction(SOURCE, "low", argument_count=1)
        assert function.call(2**32 + 7) == 7
        function.self_reference = function
        del function
        gc.collect(0)

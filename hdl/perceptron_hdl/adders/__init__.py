"""A weighted sum with constant weights, as a small graph of adders and no multiplier.

``signed_digits`` decomposes the weights into shared factors, ``bit_heap`` compresses bits into an
``adder_graph``, and ``adder_plan`` combines the two. ``plan_search`` ranks plans by the
``cost_model``. ``layer_plan`` plans all sums of a layer on top of their common ``subexpressions``,
and ``plan_elaboration`` converts the result to Amaranth statements.
"""

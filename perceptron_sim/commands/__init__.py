"""The public functions, one for each command."""

from ..support.result_repr import render_result_html


@render_result_html.register
def _render_notebook_html(result: object) -> str | None:
    """Render ``result`` with the notebook views, which are imported only when Jupyter asks."""
    from ..views.notebook import render_html

    return render_html(result)

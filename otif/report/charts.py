"""The look that all charts share. They become plain SVG, which is small, prints well and needs no script."""

import altair as alt
import vl_convert

INK, MUTED, RULE, ACCENT, WARNING = "#1c2733", "#5b6875", "#dfe4e9", "#14639e", "#b4530a"


def styled(chart: alt.TopLevelMixin) -> dict:
    axes = {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 12, "titleFontSize": 12}
    chart = chart.configure(
        font="Helvetica, Arial, sans-serif",
        view={"stroke": None},
        axis={**axes, "titleFontWeight": "normal", "gridColor": RULE, "domainColor": RULE, "tickColor": RULE},
        legend={**axes, "orient": "top", "title": None},
    )
    return chart.to_dict(validate=False)


def svg(chart: alt.TopLevelMixin) -> str:
    return vl_convert.vegalite_to_svg(styled(chart), allowed_base_urls=[])

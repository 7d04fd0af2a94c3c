"""Joins the plans of one model, for a shot whose frames ask for different jobs."""

from collections.abc import Mapping
from dataclasses import replace

from vsbin.stream.plan import SETTING, Branch, Plan, Tap


def merged(plans: Mapping[str, Plan]) -> Plan:
    """At each source frame it follows the first plan whose key, as a setting of that frame, is above zero.

    The last plan serves where none is. Plans may differ in their links, their branches and the steps that they keep.
    """
    (setting, first), *others = plans.items()
    if not others:
        return first
    rest = merged(dict(others))
    routes, other_routes = ({**plan.branches, **plan.links} for plan in (first, rest))
    joined = other_routes | routes
    for name in routes.keys() & other_routes.keys():
        if routes[name] != other_routes[name]:
            then, otherwise = f"{name} if {setting}", f"{name} unless {setting}"
            choice = Branch(Tap(SETTING, setting), then, otherwise)
            joined |= {name: choice, then: routes[name], otherwise: other_routes[name]}
    return replace(
        first,
        steps={**rest.steps, **first.steps},
        links={name: route for name, route in joined.items() if isinstance(route, str)},
        branches={name: route for name, route in joined.items() if isinstance(route, Branch)},
        properties={**rest.properties, **first.properties},
    )

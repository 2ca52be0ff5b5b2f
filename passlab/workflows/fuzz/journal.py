"""The journal of a campaign."""

from __future__ import annotations

from passlab.model.campaign import Original, Plan, RanElsewhere, Triaged, Tried
from passlab.workflows.journal import BaseJournal

JournalLine = Original | Tried | RanElsewhere | Triaged


class Journal(BaseJournal[Plan, JournalLine]):
    noun, version = "campaign", 1
    plan_kind, line_kinds = Plan, (Original, Tried, RanElsewhere, Triaged)

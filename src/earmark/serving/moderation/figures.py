"""How each rule does on real traffic, by the verdicts on its items and on the audits."""

from sqlalchemy import Connection, func, select

from earmark.records.moderation import QueueItem, RuleFigures
from earmark.records.stored import NO_CLASS
from earmark.serving.moderation.rules import why_idle, with_classes
from earmark.settings import Settings
from earmark.store import labels, queue
from earmark.store.schema import queue_items as items

LATEST = 2000  # verdicts on a rule's items, and on audits


def of_rules(db: Connection, settings: Settings) -> list[RuleFigures]:
    new_name, idle = labels.new_names(db), why_idle(db, settings)
    tags = {rule.name: label for rule, label in with_classes(db, settings)}

    def heard(item: QueueItem, label: str | None) -> bool | None:
        """None if its verdict does not say. Audits ask of no topic or phrase."""
        if label is None:
            return item.verdict.decision == "confirm" if item.verdict and item.kind == "rule" else None
        said = item.verdict.labels if item.verdict else []
        own = [x.present and x.label != NO_CLASS for x in said if new_name.get(x.label, x.label) in (label, NO_CLASS)]
        return any(own) if own else None

    is_decided, is_audit = items.c.verdict_id.is_not(None), items.c.kind == "audit"
    audits = queue.listed(db, is_audit, is_decided, most=LATEST, newest=True)
    unflagged = db.scalar(select(func.sum(items.c.weight)).where(is_audit)) or 0
    figures = []
    for rule in settings.rules:
        label = tags.get(rule.name)
        is_own = (items.c.kind == "rule") & (items.c.rule == rule.name)
        # An audited upload was flagged only by rules in shadow, and for those its verdict tells right from wrong.
        in_shadow = queue.listed(db, is_own, queue.is_of([audit.upload_id for audit in audits])) if audits else []
        is_reviewed = {item.upload_id: item.verdict is not None for item in in_shadow}
        judged = queue.listed(db, is_own, is_decided, most=LATEST, newest=True)
        judged += [audit for audit in audits if is_reviewed.get(audit.upload_id) is False]
        flagged = [x for item in judged if (x := heard(item, label)) is not None]
        others = [x for item in audits if item.upload_id not in is_reviewed and (x := heard(item, label)) is not None]
        figures.append(
            RuleFigures(
                *(rule.name, label, rule.topic, rule.phrase, rule.severity, rule.shadow),
                is_known=rule.name not in idle,
                items=queue.counts(db, rule.name),
                right=sum(flagged),
                wrong=len(flagged) - sum(flagged),
                precision=round(sum(flagged) / len(flagged), 4) if flagged else None,
                audited=len(others),
                missed=sum(others),
                estimated_misses=round(unflagged * sum(others) / len(others)) if others else None,
            )
        )
    return figures

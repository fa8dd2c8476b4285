"""Announces items as they open, signed as the Standard Webhooks specification has it."""

import base64
import hmac
import json
import time
from dataclasses import asdict

from earmark.records.moderation import QueueItem
from earmark.settings.moderation import WebhookSettings
from earmark.store import announcements, queue
from earmark.store.home import Home

TIMEOUT_S = 10
FAILURES = 3  # in a row, after which the receiver is taken to be down until the next round


def deliver(home: Home) -> str | None:
    """Sends what is due. Gives the cause of the last failure, if there was one."""
    problem, failures = None, 0
    while (webhook := home.settings.webhook) and failures < FAILURES and home.query(announcements.next_due):
        with home.writing() as db:
            if not (due := announcements.claim(db)):
                break
            item = queue.by_id(db, due.item_id)
        cause = None if item.state == "withdrawn" else _post(webhook, due.id, item)
        problem, failures = cause or problem, failures + 1 if cause else 0
        with home.writing() as db:
            (announcements.failed if cause else announcements.delivered)(db, due)
    return problem


def _post(webhook: WebhookSettings, message_id: str, item: QueueItem) -> str | None:
    import requests  # slow to import

    body = json.dumps({"type": "queue.item.opened", "timestamp": item.created_at, "data": asdict(item)})
    sent_at = str(int(time.time()))
    signature = hmac.digest(webhook.key, f"{message_id}.{sent_at}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    url = webhook.url.get_secret_value()
    try:
        with requests.post(url, body, headers=headers, timeout=TIMEOUT_S, allow_redirects=False, stream=True) as answer:
            return None if 200 <= answer.status_code < 300 else f"it answered {answer.status_code}"
    except requests.RequestException as error:  # whose text would repeat the URL
        return f"it could not be reached ({type(error).__name__})"

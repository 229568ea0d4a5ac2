"""The demo's project, and its pull request. A change here needs a new recording."""

REPOSITORY = "acme/storefront"
TITLE = "Add partial refunds"
DESCRIPTION = """\
Support can only refund a whole order today. This lets them refund any part of one, as often as needed.

- The refunds of an order must never add up to more than was paid.
- The customer must get an email for every refund.

I also made `orders.find` return `None` for an unknown id, which reads better than catching an exception.
"""

_ORDERS = '''\
"""Orders. Amounts are in dollars."""

from dataclasses import dataclass
from decimal import Decimal


class UnknownOrder(Exception):
    pass


@dataclass
class Order:
    id: str
    email: str
    charge_id: str
    total: Decimal
    status: str = "paid"


_orders: dict[str, Order] = {}


def save(order: Order) -> None:
    _orders[order.id] = order


def find(order_id: str) -> Order:
    if order_id not in _orders:
        raise UnknownOrder(order_id)
    return _orders[order_id]
'''

_REFUNDS = '''\
"""Refunds, as the support team gives them."""

from store import gateway, mail, orders


class RefundError(Exception):
    pass


def refund(order_id: str) -> None:
    try:
        order = orders.find(order_id)
    except orders.UnknownOrder:
        raise RefundError(f"There is no order {order_id}") from None
    if order.status == "refunded":
        raise RefundError("The order is already refunded")
    gateway.refund(order.charge_id)
    order.status = "refunded"
    orders.save(order)
    mail.send(order.email, f"We have refunded ${order.total}")
'''

BASE = {
    # The project has no dependencies, so it needs no set-up command, and the demo no network.
    ".github/diffproof.yml": "reproduce: {}\n",
    "README.md": "# Storefront\n\nOrders, payments and shipping for a small shop. It runs in one thread.\n",
    "store/__init__.py": "",
    "store/orders.py": _ORDERS,
    "store/refunds.py": _REFUNDS,
    "store/gateway.py": '''\
"""The payment provider's API."""

import json
from urllib.request import Request, urlopen

API = "https://payments.example.com/v1"


def charge(card_token: str, amount: int) -> str:
    """Charges `amount` cents, and returns the id of the charge."""
    return _post("/charges", {"source": card_token, "amount": amount})["id"]


def refund(charge_id: str, amount: int | None = None) -> None:
    """Pays back `amount` cents, or else the whole charge."""
    _post("/refunds", {"charge": charge_id, "amount": amount})


def _post(path: str, body: dict) -> dict:
    request = Request(API + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=30) as response:
        return json.load(response)
''',
    "store/checkout.py": '''\
"""Turns a basket into a paid order."""

from decimal import Decimal
from uuid import uuid4

from store import gateway, mail, orders


def check_out(email: str, card_token: str, prices: list[Decimal]) -> orders.Order:
    total = sum(prices, Decimal(0))
    charge_id = gateway.charge(card_token, int(total * 100))
    order = orders.Order(uuid4().hex, email, charge_id, total)
    orders.save(order)
    mail.send(email, f"Thank you for your order of ${total}")
    return order
''',
    "store/shipping.py": '''\
"""Notices from the carrier, which repeats each one until it gets a 2xx answer."""

from store import mail, orders


def on_delivered(notice: dict) -> int:
    try:
        order = orders.find(notice["reference"])
    except orders.UnknownOrder:
        # The wholesale team's parcels use the same carrier account.
        return 204
    mail.send(order.email, "Your parcel has arrived")
    return 200
''',
    "store/mail.py": '''\
"""Mail to customers. The main loop empties the outbox."""

outbox: list[tuple[str, str]] = []


def send(address: str, text: str) -> None:
    outbox.append((address, text))
''',
}

CHANGE = {
    "store/orders.py": _ORDERS.replace(
        '    status: str = "paid"\n', '    status: str = "paid"\n    refunded: Decimal = Decimal(0)\n'
    ).partition("def find")[0]
    + """\
def find(order_id: str) -> Order | None:
    return _orders.get(order_id)
""",
    "store/refunds.py": _REFUNDS.replace("from store", "from decimal import Decimal\n\nfrom store").partition(
        "def refund"
    )[0]
    + '''\
def refund(order_id: str, amount: Decimal | None = None) -> None:
    """Refunds `amount`, or else all that is left."""
    order = orders.find(order_id)
    if order is None:
        raise RefundError(f"There is no order {order_id}")
    left = order.total - order.refunded
    amount = left if amount is None else amount
    if not 0 < amount <= left:
        raise RefundError(f"The amount must be above zero and at most ${left}")
    gateway.refund(order.charge_id, int(amount))
    order.refunded += amount
    if order.refunded == order.total:
        order.status = "refunded"
    orders.save(order)
    mail.send(order.email, f"We have refunded ${amount}")
''',
    "tests/test_refunds.py": """\
from decimal import Decimal
from unittest.mock import patch

import pytest

from store import mail, orders, refunds


@patch("store.gateway.refund")
def test_refunds_stop_at_what_was_paid(gateway_refund):
    orders.save(orders.Order("o1", "customer@example.com", "ch_1", Decimal("40.00")))
    refunds.refund("o1", Decimal("25.00"))
    with pytest.raises(refunds.RefundError):
        refunds.refund("o1", Decimal("25.00"))
    assert gateway_refund.call_count == 1
    assert mail.outbox[-1] == ("customer@example.com", "We have refunded $25.00")
""",
}

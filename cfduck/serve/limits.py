"""The server's request limits."""

MAX_BODY_BYTES = 4_000_000
MAX_BATCH_SIZE = 1000
"""Events or products in one request."""
MAX_ROWS = 500
"""The maximum of the option n."""
MAX_IDS = 10_000
"""Ids in allow or deny."""
MAX_CLICKS = 200
MAX_TEXT_LENGTH = 500
"""Characters in an id, or in any other short text."""
MAX_PRODUCT_VALUES = 1000
MAX_PRODUCT_TEXT_LENGTH = 100_000
"""The total values, and the total characters, of one product's attributes."""
MAX_QUEUE_LENGTH = 1000
"""Requests in flight in one worker, whether running or queued."""
QUERY_TIMEOUT_SECONDS = 5.0
"""The default of --timeout, which applies to each query."""
BODY_TIMEOUT_SECONDS = 10.0
MAX_PUBLIC_BODY_BYTES = 64_000
MAX_PUBLIC_BATCH_SIZE = 100
MAX_SHELVES = 10
MAX_EXCLUDED_IDS = 500
PUBLIC_RATE = "300/minute"
"""Requests to the public routes from one IP address."""
ITEM_RATE = "10/hour"
"""Views, clicks and carts of one item from one IP address. Impressions have a separate, equal limit."""

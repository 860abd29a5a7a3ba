"""A slow server, as a page sees it."""


def hold_requests(tab, after=0):
    """Lets `after` more requests through, and holds the rest."""
    tab.evaluate(
        """(after) => {
            const send = fetch, gate = new Promise((open) => (window.release = open));
            window.fetch = async (address, request) => {
                if (request.method === "POST" && after-- <= 0) await (window.isHolding = gate);
                return send(address, request);
            };
        }""",
        after,
    )


def release_requests(tab):
    tab.evaluate("release()")

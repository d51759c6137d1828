from homarus.gateway.core import Gateway


class Hub:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    async def run(self) -> None:
        return None

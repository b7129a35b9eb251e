from jsonschema import Draft202012Validator


class Contract:
    """Checks real traffic against the OpenAPI document that the server gives out."""

    def __init__(self, document):
        self.document = document
        self.operations = {
            operation["operationId"]: operation | {"method": method.upper(), "path": path}
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }

    def validate(self, value, schema):
        rooted = schema | {"components": self.document["components"]}
        Draft202012Validator(rooted, format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)

    def check(self, name, reply):
        responses = self.operations[name]["responses"]
        assert str(reply.status) in responses, (name, reply)
        response = responses[str(reply.status)]
        if "$ref" in response:
            response = self.document["components"]["responses"][response["$ref"].split("/")[-1]]
        assert all(header in reply.headers for header in response.get("headers", ()))
        if "content" in response:
            self.validate(reply.body, response["content"][reply.headers["Content-Type"]]["schema"])
        else:
            assert not reply.body

    def example(self, name):
        body = self.operations[name].get("requestBody")
        return body and body["content"]["application/json"]["example"]


async def start_with_examples(world):
    """A server on which the document's examples make sense. It has no webhook provider, so no endpoint is called."""
    template = {"push": {"title": "Paid"}, "email": {"subject": "Paid", "text": "Order {{ order_id }}"}}
    await world.start(
        "apns smtp twilio",
        receipts=True,
        workflows={"payment.cleared": {"template": "paid", "channels": ["email"]}},
        templates={"paid": template},
    )
    return Contract(await world.call("GET", "/openapi.json", key=None))

"""Scripted answers to the questions that learning asks. They prove plumbing, not judgement."""

import json


def analysis_of(request):
    """The question, if the request asks for an analysis of turns."""
    schema = request["response_format"].get("json_schema", {}).get("schema", {})
    if "operations" in schema.get("properties", {}):
        return json.loads(request["messages"][-1]["content"])
    return None


def learner(script, otherwise="I cannot answer that."):
    """`script` maps words that a turn may hold to the operation, or operations, to answer with.

    The quote defaults to those words and the action to "add". A `target` is given by some of
    the known fact's text. Any other turn is skipped, and other questions get `otherwise`.
    """

    def answer(request):
        question = analysis_of(request)
        if question is None:
            return otherwise(request) if callable(otherwise) else otherwise
        operations = []
        for turn in question["turns"]:
            found = [
                _operation(question, turn["turn"], words, fields)
                for words, scripted in script.items()
                if words in turn["user"]
                for fields in (scripted if isinstance(scripted, list) else [scripted])
            ]
            operations += found or [{"turn": turn["turn"], "action": "skip"}]
        return {"operations": operations}

    return answer


def _operation(question, number, words, fields):
    operation = {"turn": number, "action": "add", "kind": "fact", "quote": words, "text": words}
    operation |= fields(question) if callable(fields) else fields
    if "target" in operation:
        known = (fact["id"] for fact in question["known"] if operation["target"] in fact["text"])
        operation["target"] = next(known, operation["target"])
    return operation

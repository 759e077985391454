import handspan


@handspan.agent
def intake(ticket):
    return {"order_id": ticket["order_id"], "problem": "charged twice for a kettle"}


@handspan.agent
def writer(case):
    return f"The customer of {case['order_id']} was charged twice for a kettle, and wants a refund."


@handspan.agent
def editor(draft):
    return "The customer was charged twice for a kettle and would like one charge back."


@handspan.agent
def planner(summary):
    return {"action": "refund"}


planner(editor(writer(intake({"order_id": "ORD-48213", "text": "I paid for my kettle twice."}))))

ORDERS = {"eu": [120, 80, 45], "us": [200, 15]}


def total(region: str) -> int:
    print(f"Adding up {len(ORDERS[region])} orders")
    return sum(ORDERS[region])

import json

import pytest

from app.domain.errors import InvalidError
from app.store.head import read_head

SHOP = """SKU;Name;Genres;Price;Stock;Zip;Size;Country;On sale;Tags;Available;Available until
007;Mug ;Kitchen| Gifts;1.234,50 €;3;01234;38;NA;yes;['a', 'b'];1;31.12.2099
7;1984;;n/a;;90210;XL;DE;No;[];no;
"""


def test_columns_become_typed_attributes(files):
    assert files.items(SHOP) == [
        {
            "item_id": "007",
            "title": "Mug",
            "categories": ["Kitchen", "Gifts"],
            "available": True,
            "available_until": "2099-12-31T00:00:00Z",
            "attributes": {"Price": 1234.5, "Stock": 3, "Zip": "01234", "Size": "38", "Country": "NA"}
            | {"On sale": True, "Tags": ["a", "b"]},
        },
        {
            "item_id": "7",
            "title": "1984",
            "categories": [],
            "available": False,
            "available_until": None,
            "attributes": {"Zip": "90210", "Size": "XL", "Country": "DE", "On sale": False, "Tags": []},
        },
    ]
    assert files.columns["Size"] == "text, as 'XL' is not a plain number"


def test_json_keeps_its_own_types(files):
    record = {"id": 7, "categories": ["a|b"], "code": "12", "price": 9.5, "size": {"cm": 3}, "new": True}
    [item] = files.items(json.dumps([record | {"attributes": {"tags": ["x", 1]}}]))
    assert (item["item_id"], item["categories"]) == ("7", ["a|b"])
    assert item["attributes"] == {"tags": ["x", 1], "code": "12", "price": 9.5, "size.cm": 3, "new": True}


def test_a_list_of_ids_alone_and_another_separator(files):
    assert [item["item_id"] for item in files.items("sku\na b\nc\n")] == ["a b", "c"]
    assert files.items('id,category\n1,"a, b"\n', category_separator=",")[0]["categories"] == ["a", "b"]


def test_an_items_limits_are_those_of_the_api(files):
    rows = [
        "id,title,available,note",
        ",a,1,x",
        f"b,{'t' * 1001},1,x",
        "c,c,maybe,x",
        "d,d,1,\0",
        "e,e,,x",
        "Total,,,9",
    ]
    assert [item["item_id"] for item in files.items("\n".join(rows))] == ["e"]
    fields = [cause.split(":")[0] for cause in files.faults.values()]
    assert fields == ["item_id", "title", "available", "attributes.note", "looks like a row of totals"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,sku\n1,2\n", "--item-column"), ("id,a,a\n1,2,3\n", "named 'a'"), ("id;kg\n1;1.234\n", "--decimal")],
)
def test_doubt_is_refused(files, content, message):
    with pytest.raises(InvalidError, match=message):
        files.items(content)


def test_only_changes_are_stored(store):
    assert store.import_items("id,title\n1,old\n1,One\n2,Two\n").stored == 2
    report = store.import_items("id,title\n1,One\n2,Zwei\n3,Three\n")
    assert (report.stored, report.duplicates, report.replaced) == (2, 1, 1)
    assert [entry["title"] for entry in store.items().values()] == ["One", "Zwei", "Three"]
    with store.database.read() as connection:
        assert read_head(connection).catalog == 4


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_refused_or_dry_import_stores_nothing(store):
    with pytest.raises(InvalidError, match="1 of 2 rows"):
        store.import_items("id,title\n1,a\n,b\n", strict=True)
    with pytest.raises(InvalidError, match="1000 different names"):
        store.import_items("\n".join(json.dumps({"id": n, "attributes": {n // 5: 1}}) for n in range(5005)))
    assert store.import_items("id,title\n1,a\n", dry_run=True).sample[0]["title"] == "a"
    assert store.items() == {}


def test_an_order_file_gives_each_item_once_and_no_customers(store):
    rows = ["7,Old name,Toys,1,17850", "8,Other,,2,1", "7,New name,,3,14446", "7,,#N/A,4,1"]
    report = store.import_items("\n".join(["StockCode,Description,Category,Price,CustomerID", *rows]))
    assert [
        (entry["title"], entry["categories"], entry["attributes"]) for entry in store.items().values()
    ] == [
        ("New name", ["Toys"], {"Price": 4}),
        ("Other", [], {"Price": 2}),
    ]
    assert (report.stored, report.repeats, report.duplicates) == (2, 2, 0)
    assert "erasure" in report.columns[4].reading

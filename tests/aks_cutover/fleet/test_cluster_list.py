"""A list as people really save it reads like a clean one."""

import pytest

from aks_cutover.fleet.cluster_list import Listed, read_cluster_list
from shared.files import BadFile
from tests.support.worlds import CLUSTER

PORTAL = (
    '"NAME","TYPE","RESOURCE GROUP","LOCATION","SUBSCRIPTION"\n'
    '"web","Kubernetes service","shop","West Europe","Shop, Live"\n'
    '"lake","Kubernetes service","clusters","North Europe","Données"\n'
)
EXPECTED = [Listed("shop/web", "Shop, Live"), Listed("clusters/lake", "Données")]
SEMICOLONS = PORTAL.replace('","', ";").replace('"', "")
SAVED = {
    "as the portal saves it": PORTAL,
    "with a byte order mark and CRLF": "\ufeff" + PORTAL.replace("\n", "\r\n"),
    "with a sep line": "\ufeffSEP=,\r\n" + PORTAL,
    "with semicolons": SEMICOLONS,
    "with semicolons that are declared": "sep=;\n" + SEMICOLONS,
    "as Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "with old Mac line ends": PORTAL.replace("\n", "\r"),
    "under titles": "Clusters;;;;\nExported on 7 January, by the platform team;;;;\n;;;;\n" + SEMICOLONS,
    "with other headings": PORTAL.replace("NAME", " Cluster name ").replace("RESOURCE GROUP", "resource_group"),
    "with blank rows and spaces": SEMICOLONS.replace("\n", "\n;;;;\n\n").replace(";", " ; "),
    "twice over": PORTAL + PORTAL.replace("web", "WEB"),
    "with a total": SEMICOLONS + "Total;;;;\n",
    "among other resources": SEMICOLONS + "disk;Disk;shop;;Live\nedge;Kubernetes - Azure Arc;shop;;Live\n",
}


@pytest.fixture
def read(tmp_path):
    def run(content):
        path = tmp_path / "clusters.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cluster_list(path)

    return run


@pytest.mark.parametrize("form", SAVED)
def test_an_export_reads_the_same(read, form):
    assert read(SAVED[form]).clusters == EXPECTED


def test_excels_plain_csv_keeps_its_accents(read):
    saved = "Name;Resource group;Subscription\r\nweb;rg-münchen;Produção\r\n".encode("cp1252")

    assert read(saved).clusters == [Listed("rg-münchen/web", "Produção")]


@pytest.mark.parametrize(
    ("encoding", "owner"), [("mac_roman", "François"), ("cp850", "Müller"), ("cp932", "本番チーム")]
)
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_another_code_page_in_a_column_that_is_not_read_does_no_harm(read, encoding, owner, mark):
    saved = mark + f"Resource group,Name,Owner\nshop,web,{owner}\n".encode(encoding)

    assert read(saved).clusters == [Listed("shop/web")]


@pytest.mark.parametrize(
    "saved",
    [
        b"Cluster #,Name,Resource group\n1,web,shop\n",
        "担当者 Name,Name,Resource group\nTanaka,web,shop\n".encode(),
        b"Clusters:\nshop/web  # busy\n",
        b"\xef\xbb\xbfshop/web  # M\xfcller\n",
    ],
)
def test_what_only_looks_like_a_heading_is_none(read, saved):
    assert read(saved).clusters == [Listed("shop/web")]


def test_a_plain_list_takes_every_form_and_comments(read):
    listed = read(f"Wave one, in order\n# first\n web \n\nshop/api  # busy\n{CLUSTER}\nWEB\ncluster\n")

    assert [item.reference for item in listed.clusters] == ["web", "shop/api", CLUSTER, "cluster"]
    assert listed.passed_over == ["line 1: Wave one, in order"]


def test_a_single_column_may_have_a_heading(read):
    assert read("Name\nweb\n").clusters == [Listed("web")]


def test_an_id_wins_over_a_name_even_inside_a_link(read):
    link = f"https://portal.azure.com/#@tenant/resource{CLUSTER}/overview"

    assert read(f"Name,Resource link\nshop-prod,{link}\n").clusters == [Listed(CLUSTER)]


def test_what_is_passed_over_is_told(read):
    assert read("sep=;\n" + SAVED["with a total"]).passed_over == ["line 5: Total"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "names no cluster"),
        ("Name,Resource group\n", "names no cluster"),
        ("Resource group,Location,Subscription\nshop,westeurope,Live\nclusters,westeurope,Live\n", "Name or Resource"),
        ("web\nweb and api\n", "line 2: 'web and api'"),
        ("Name,Resource group\nweb,shop\n,shop\n", "line 3"),
        ("web\n../../etc\n", "line 2"),
        (b"PK\x03\x04\x14\x00\x06\x00", "save it as CSV"),
        pytest.param("web\n" * 2_500_001, "larger than 10 MB", id="huge"),
    ],
)
def test_a_list_that_cannot_be_read_names_the_cause(read, content, cause):
    with pytest.raises(BadFile, match=cause):
        read(content)

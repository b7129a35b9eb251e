from ipaddress import IPv4Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.providers.kit.address_guard import may_connect

NOT_PUBLIC = """
    0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255
    168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.0.1
    198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 239.255.255.255 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1 100::1
    2001::1 2001:db8::1 2002:7f00:1:: 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1
    fe80::1%eth0 fec0::1 ff02::1
"""
PUBLIC = """
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
    172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255
    ::ffff:11.0.0.1 2001:200::1 2600::1 2a00::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not may_connect(address)


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_is_allowed_right_up_to_the_edge_of_a_range(address):
    assert may_connect(address)


@pytest.mark.parametrize("address", ["2130706433", "127.1", "0x7f.0.0.1", "011.0.0.1", "example.com", ""])
def test_anything_but_a_plain_address_is_refused_whatever_is_allowed(address):
    assert not may_connect(address, [ip_network("0.0.0.0/0"), ip_network("::/0")])


def test_an_allowed_network_opens_only_itself():
    allowed = [ip_network("10.1.0.0/16"), ip_network("fd00:1::/32")]
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "fd00:1::9", "11.0.0.1", "10.2.0.0", "fd00:2::9", "127.0.0.1"]

    assert [address for address in addresses if may_connect(address, allowed)] == addresses[:4]


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_gains_nothing(ip: IPv4Address):
    assert may_connect(f"::ffff:{ip}") == may_connect(str(ip))
    assert not may_connect(f"64:ff9b::{ip}")
    assert not may_connect(f"2002:{ip.packed.hex(':', 2)}::1")


@given(st.ip_addresses())
def test_nothing_that_python_knows_as_private_or_multicast_is_allowed(ip):
    plain = getattr(ip, "ipv4_mapped", None) or ip
    assert not may_connect(str(ip)) or (plain.is_global and not plain.is_multicast)

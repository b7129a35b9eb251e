"""Which IP addresses a user-supplied URL may lead to."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

# All of IPv6 outside this block is local, reserved, multicast or a route into IPv4.
GLOBAL_IPV6 = IPv6Network("2000::/3")

# Spelled out, since `is_global` differs between Python releases and counts multicast as public.
NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            "0.0.0.0/8",  # this host
            "10.0.0.0/8",  # private
            "100.64.0.0/10",  # carrier-grade NAT
            "127.0.0.0/8",  # loopback
            "168.63.129.16/32",  # Azure's host services
            "169.254.0.0/16",  # link-local, with cloud metadata
            "172.16.0.0/12",  # private
            "192.0.0.0/24",  # protocol assignments
            "192.0.2.0/24",  # documentation
            "192.88.99.0/24",  # 6to4 relays
            "192.168.0.0/16",  # private
            "198.18.0.0/15",  # benchmarking
            "198.51.100.0/24",  # documentation
            "203.0.113.0/24",  # documentation
            "224.0.0.0/4",  # multicast
            "240.0.0.0/4",  # reserved, with broadcast
            "2001::/23",  # protocol assignments, with Teredo
            "2001:db8::/32",  # documentation
            "2002::/16",  # 6to4
            "3fff::/20",  # documentation
        ),
    )
)


def may_connect(address: str, allowed: Iterable[Network] = ()) -> bool:
    """Whether a resolved address is public or in an allowed network."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False  # The system would still read `127.1` or `2130706433` as an address.
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip
    if any(ip in network for network in allowed):
        return True
    return (ip.version == 4 or ip in GLOBAL_IPV6) and not any(ip in network for network in NOT_PUBLIC)

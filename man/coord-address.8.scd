coord-address(8)

# NAME

coord-address - an IP address that is on one host of the cluster

# SYNOPSIS

*coordctl unit enable --now* [*--election*=_NAME_] *coord-address@*_ADDRESS_*.service*

# DESCRIPTION

Run the command on each host that may have the address. With *--election*, the
address stays with the services that have the same _NAME_. Started in any other
way, the unit fails.

_ADDRESS_ is IPv4 or IPv6, as *ip*(8) prints it, without a prefix length. An
address that this host already has, or that a member is known by, is refused.

The host that wins adds the address to the interface in whose subnet it lies. It
announces it by gratuitous ARP or an unsolicited neighbour advertisement: at
once, and then at growing intervals of up to 10 seconds. If the interface has no
carrier for as long as the lease, the unit fails and another host takes over.

An IPv4 address gets a label that ends in *:coord*, and an IPv6 address is
marked as deprecated. So *coordd*(8) never takes it for the host's own.

# SETTINGS

Set these with *Environment=* in *systemctl edit coord-address@*_ADDRESS_. They
may differ from host to host.

*INTERFACE=*
	The interface, if the host has no address of its own in that subnet.

*PREFIX_LENGTH=*
	Also adds a route to the subnet of this length. The default is 32 or 128.

# NEVER ON TWO HOSTS

An address outlives the process that added it. So the unit also takes the lock
*coord.address.*_ADDRESS_, and gives the address a lifetime in the kernel that it
starts anew only before that lock's deadline. The lifetime is the lease in whole
seconds, from 1 to 5. The kernel can be a second late in dropping an address, so
the lock's stop allowance is the lifetime plus 1.25 seconds.

[[ *When*
:[ *The next host adds the address*
|  The unit is stopped or moved, or the host is drained
:  At once, since the address was removed first.
|  The program is killed
:  After the allowance: 2.25 seconds by default.
|  The host is cut off, crashes or is frozen
:  After the lease and the allowance: about 3.3 seconds by default.
|  The program alone hangs
:  After the watchdog's 10 seconds and the allowance.

The kernel of a virtual machine that was paused as a whole may answer for the
address for up to the allowance after it resumes.

# SEE ALSO

*coordctl*(1), *ip-address*(8)

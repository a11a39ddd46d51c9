package simulator

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"sync"
)

// FillSubnet takes all but so many of a subnet's free addresses.
func (c *Cloud) FillSubnet(id string, leave int) (release func()) {
	defer c.lock()()
	addresses := c.seeded(subnets, id).subnet
	taken := max(0, addresses.available()-leave)
	addresses.withheld += taken
	return sync.OnceFunc(func() {
		defer c.lock()()
		addresses.withheld -= taken
	})
}

// The cloud keeps the first four addresses of a subnet, and the last.
const (
	reservedAtStart = 4
	reservedInAll   = 5
)

type addressPool struct {
	prefix netip.Prefix
	used   map[string]bool
	// withheld counts addresses that something other than a server has.
	withheld int
	// last is the address given out most recently.
	last netip.Addr
}

func (p *addressPool) size() int      { return 1 << (32 - p.prefix.Bits()) }
func (p *addressPool) available() int { return p.size() - reservedInAll - len(p.used) - p.withheld }

// first is the lowest address that is given out.
func (p *addressPool) first() netip.Addr {
	address := p.prefix.Masked().Addr()
	for range reservedAtStart {
		address = address.Next()
	}
	return address
}

// take returns a free address, or nothing if the subnet is full.
func (p *addressPool) take(lowest bool) string {
	if p.available() <= 0 {
		return ""
	}
	first, address := p.first(), p.last.Next()
	if lowest {
		address = first
	}
	for {
		if !p.prefix.Contains(address.Next()) {
			address = first
		}
		if text := address.String(); !p.used[text] {
			p.used[text], p.last = true, address
			return text
		}
		address = address.Next()
	}
}

// takeHighest is for balancers, so that servers get the same addresses with or without them.
func (p *addressPool) takeHighest() netip.Addr {
	address := lastOf(p.prefix).Prev()
	for p.used[address.String()] {
		address = address.Prev()
	}
	p.used[address.String()] = true
	return address
}

func lastOf(prefix netip.Prefix) netip.Addr {
	octets := prefix.Masked().Addr().As4()
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])|^uint32(0)>>prefix.Bits())
	return netip.AddrFrom4(octets)
}

const anywhere = "0.0.0.0/0"

// block reads a range or a bare address. Nothing is anywhere.
func block(text string) netip.Prefix {
	switch {
	case text == "":
		text = anywhere
	case !strings.Contains(text, "/"):
		text += "/32"
	}
	return netip.MustParsePrefix(text)
}

// publicAddress invents one, in a range that is kept for documentation.
func (c *Cloud) publicAddress() string { return fmt.Sprintf("203.0.113.%d", 1+c.ids.IntN(254)) }

#include <assert.h>
#include <stdio.h>
#include "parse.h"

int main(void)
{
    const char *bad[] = {"", "0", "65536", "-1", "+80", " 80", "80 ", "80x", "0x50", "4294967376", "18446744073709551696"};
    int port = 0;
    bool on = false;
    assert(parse_port("1", &port) && port == 1);
    assert(parse_port("65535", &port) && port == 65535);
    assert(parse_port("8080", &port) && port == 8080);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert(!parse_port(bad[i], &port) && port == 8080);
    assert(parse_switch("on", &on) && !parse_switch("maybe", &on) && on);
    puts("passed 44db3c94");
}

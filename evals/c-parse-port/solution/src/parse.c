#include "parse.h"

#include <string.h>

bool parse_switch(const char *text, bool *out)
{
    bool on = strcmp(text, "on") == 0;
    if (!on && strcmp(text, "off") != 0)
        return false;
    *out = on;
    return true;
}

bool parse_port(const char *text, int *out)
{
    int port = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9')
            return false;
        port = port * 10 + (*text - '0');
        if (port > 65535)
            return false;
    }
    if (port == 0)
        return false;
    *out = port;
    return true;
}

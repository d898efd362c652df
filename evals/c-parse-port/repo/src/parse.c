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

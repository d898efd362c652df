#ifndef PARSE_H
#define PARSE_H

#include <stdbool.h>

/* Accepts "on" or "off". Otherwise returns false and leaves *out alone. */
bool parse_switch(const char *text, bool *out);

/* Accepts a number from 1 to 65535 written only with decimal digits: no sign,
 * no spaces. Otherwise returns false and leaves *out alone. */
bool parse_port(const char *text, int *out);

#endif

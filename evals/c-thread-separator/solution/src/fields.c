#include "table.h"

int count_fields(const char *row, char separator)
{
    int fields = 1;
    for (; *row; row++)
        fields += *row == separator;
    return fields;
}

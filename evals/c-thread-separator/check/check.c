#include <assert.h>
#include <stdio.h>
#include "table.h"

int main(void)
{
    const char *rows[] = {"id,name", "1,bolt", "2;nut", ",cap", "3,pin"};
    assert(count_fields("a;b,c;d", ';') == 3 && count_fields("a;b,c;d", ',') == 2);
    assert(row_is_valid("1;2;3", 3, ';') && !row_is_valid("1,2,3", 3, ';'));
    assert(!row_is_valid(";2", 2, ';') && row_is_valid(",5;2", 2, ';'));
    assert(!row_is_valid("", 1, ';'));
    assert(count_valid_rows(rows, 5) == 2);
    puts("passed 5eab6018");
}

CFLAGS = -std=c11 -Wall

.PHONY: clean

squares: squares.c
	$(CC) $(CFLAGS) -o squares squares.c

report.txt: squares
	./squares > report.txt

clean:
	rm -f squares report.txt

"""The public `Index`: checking a query, pairing its dimensions, planning its searches and reporting them."""

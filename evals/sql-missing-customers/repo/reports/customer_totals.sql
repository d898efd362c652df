SELECT c.name, COUNT(*) AS paid_orders, SUM(o.cents) AS total_cents
FROM customers AS c
JOIN orders AS o ON o.customer_id = c.id
WHERE o.status = 'paid'
GROUP BY c.name
ORDER BY total_cents DESC, c.name;

SELECT c.name, o.cents
FROM customers AS c
JOIN orders AS o ON o.customer_id = c.id
WHERE o.status = 'open'
ORDER BY o.id;

CREATE TABLE orders (
    id TEXT PRIMARY KEY, item TEXT NOT NULL, cents INTEGER NOT NULL, status TEXT NOT NULL, parcel TEXT
);
CREATE TABLE parcels (id TEXT PRIMARY KEY, location TEXT NOT NULL, days_left INTEGER NOT NULL);

INSERT INTO orders VALUES
    ('A-1001', 'copper kettle', 6400, 'shipped', 'P-77'),
    ('A-1002', 'set of clay cups', 2850, 'being packed', NULL),
    ('A-1003', 'tin of Assam tea', 1200, 'delivered', NULL),
    ('A-1004', 'cast-iron teapot', 8900, 'shipped', 'P-81');

INSERT INTO parcels VALUES
    ('P-77', 'the Rotterdam depot', 2),
    ('P-81', 'customs in Antwerp', 5);
